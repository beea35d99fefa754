import numpy as np
import pytest

import fmacontract
from tests.harness import invoke

pytest.importorskip("matplotlib")


def test_the_sign_map_shows_each_form():
    above = fmacontract.function(lambda x, y: x * x - y * y > 0)
    written, fused = (axes.images[0].get_array() for axes in fmacontract.error(above, (0.1, 0.9))[0].plot().axes)
    assert not np.diagonal(written).any() and np.diagonal(fused).any()
    assert written[0, -1] and not written[-1, 0]


def test_the_histogram_and_the_scatter_hold_every_sample():
    result, = fmacontract.error(fmacontract.function(lambda x, y: x * y - 1), (0.9, 1.1), samples=200)
    assert {patch.get_data().values.sum() for patch in result.plot("ulps").axes[0].patches} == {200}
    points = result.plot("input", against="y").axes[0].collections[1].get_offsets()
    np.testing.assert_array_equal(points, np.column_stack([result.samples["y"], result.fused.ulps]))
    with pytest.raises(fmacontract.InputError, match="no input is named 'z'"):
        result.plot("input", against="z")


def test_the_command_writes_the_file(tmp_path):
    text = fmacontract.function(lambda x: x * x + 1, name="a$_^$")
    assert invoke("error", "-", "--range=0:1", "--samples=20", "--plot", tmp_path / "a.svg", stdin=text).exit_code == 0
    assert "<svg" in (tmp_path / "a.svg").read_text()
    done = invoke("error", "-", "--range=0:1", "--plot", tmp_path / "a.bmp", stdin=text)
    assert done.exit_code == 2 and ".png" in done.stderr
