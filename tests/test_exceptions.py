import pickle

import pytest

from sktexture.exceptions import (
    Argument,
    ImageIndex,
    InputError,
    InputWarning,
    OutputExistsError,
    PythonHint,
)


@pytest.mark.parametrize("error_type", [InputError, InputWarning, OutputExistsError])
def test_fields_survive_nesting_and_pickling(error_type):
    cause = error_type(t"pass {Argument('field', 'name')}.", PythonHint(" Or [X]."))
    error = error_type(t"Image {ImageIndex(3)} is {0.5:.0%} {'a'!r}: {cause}")
    restored = pickle.loads(pickle.dumps(error))
    assert type(restored) is error_type
    assert str(restored) == "Image 3 is 50% 'a': pass field='name'. Or [X]."
    assert restored.format_message(lambda field: "*") == "Image * is 50% 'a': pass *.*"
