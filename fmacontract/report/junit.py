"""JUnit XML, as CI services read it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree import ElementTree

from fmacontract.report.results import Status

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class JunitCase:
    """A fault is a failure. Anything undecided is an error, so that it never passes unseen."""

    suite: str
    name: str
    status: Status
    message: str = ""
    detail: str = ""
    line: int | None = None


def junit_text(cases: Iterable[JunitCase]) -> str:
    cases = list(cases)
    suites: dict[str, list[JunitCase]] = {}
    for case in cases:
        suites.setdefault(case.suite, []).append(case)
    root = ElementTree.Element("testsuites", name="fmacontract", attrib=_counts(cases))
    for name, members in suites.items():
        ElementTree.SubElement(root, "testsuite", _counts(members), name=name).extend(map(_element, members))
    ElementTree.indent(root)
    xml = ElementTree.tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_IN_XML.sub("\ufffd", xml) + "\n"


def _counts(cases: list[JunitCase]) -> dict[str, str]:
    failures = sum(case.status is Status.FAULT for case in cases)
    errors = sum(case.status is not Status.OK for case in cases) - failures
    return {"tests": str(len(cases)), "failures": str(failures), "errors": str(errors)}


def _element(case: JunitCase) -> ElementTree.Element:
    element = ElementTree.Element("testcase", classname=case.suite, name=case.name, file=case.suite)
    if case.line is not None:
        element.set("line", str(case.line))
    if case.status is Status.OK:
        ElementTree.SubElement(element, "system-out").text = case.detail
    else:
        tag = "failure" if case.status is Status.FAULT else "error"
        ElementTree.SubElement(element, tag, message=case.message).text = case.detail
    return element
