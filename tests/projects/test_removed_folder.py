import pytest

from vyre_kernel.errors import NotFound
from vyre_modules.projects import folders


@pytest.mark.parametrize("look", [folders.entries, folders.read, folders.size_of])
def test_a_workspace_that_goes_during_a_call_is_missing_and_no_fault(tmp_path, look):
    with pytest.raises(NotFound):
        look(tmp_path / "gone", "notes")
