import numpy as np
import pytest

import fmacontract
from fmacontract.report.html import MAX_ROWS, table


def test_every_text_is_escaped():
    html = table([{"<k>": "<v>", "a.<f>": ["<i>"], "b": [{"x": "<d>"}]}], ["<n>"])
    for tag in "kvfidn":
        assert f"<{tag}>" not in html and f"&lt;{tag}&gt;" in html


def test_nested_fields_share_a_column_and_empty_columns_go():
    html = table([{"witness.inputs.a": 1, "witness.source": 0, "reason": None, "licences": []}])
    assert html.count("<th ") == 1 and "a: 1<br>source: 0" in html


def test_a_long_table_says_what_it_leaves_out():
    html = table([{"n": n} for n in range(MAX_ROWS + 7)])
    assert html.count("<td") == MAX_ROWS and "7 more rows" in html


def test_reports_render_and_convert_to_rows():
    pandas = pytest.importorskip("pandas")
    subject = fmacontract.function(lambda r, x: np.sqrt(r * r - x * x), name="<b>")
    audit, error = fmacontract.audit(subject), fmacontract.error(subject, {"r": (3, 4), "x": (1, 2)}, samples=9)
    for shown in audit, audit[0], error, error[0]:
        assert "&lt;b&gt;" in shown._repr_html_() and "<b>" not in shown._repr_html_()
    assert pandas.DataFrame(audit.to_rows())["severity"].tolist() == ["high"]
    assert pandas.DataFrame(error.to_rows())["fused.bound"].tolist() == [error[0].fused.bound]
