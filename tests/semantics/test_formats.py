import copy
import pickle

import numpy as np
import pytest

from semantics.formats import FLOAT, Format, Integer


@pytest.mark.parametrize("type_", [FLOAT, Format(4, 4), Integer(7)])
def test_a_type_survives_copying_as_itself(type_):
    assert pickle.loads(pickle.dumps(type_)) is copy.deepcopy(type_) is type_


def test_equal_sizes_give_one_type_with_plain_integers():
    assert Format(np.int8(13), np.int8(101)) is Format(13, 101)
    assert Format(13, 101).sign_bit == 1 << 113
