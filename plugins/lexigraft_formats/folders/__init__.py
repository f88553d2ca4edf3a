"""What a model's folder holds, and how every plugin writes one, so that no file is lost and none is leaked."""

from lexigraft_formats.folders.contents import (
    check_not_a_models,
    check_not_another_document,
    files_of_tokenizer,
    has_weights,
    is_vocabulary,
)
from lexigraft_formats.folders.grafts import note_graft
from lexigraft_formats.folders.needs import needed_files
from lexigraft_formats.folders.older_forms import older_forms
from lexigraft_formats.folders.staging import check_is_free, check_writable, new_folder

__all__ = [
    "check_is_free",
    "check_not_a_models",
    "check_not_another_document",
    "check_writable",
    "files_of_tokenizer",
    "has_weights",
    "is_vocabulary",
    "needed_files",
    "new_folder",
    "note_graft",
    "older_forms",
]
