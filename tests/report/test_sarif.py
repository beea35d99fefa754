import json

from fmacontract.report.sarif import Alert, sarif_text


def test_what_code_scanning_asks_for():
    alerts = [Alert("fault", "error", "{0} in [x](y)", "a.ll", line, fingerprint="f") for line in (3, None)]
    (run,) = json.loads(sarif_text(alerts, {"fault": "It is wrong. Mend it."}))["runs"]
    (rule,) = run["tool"]["driver"]["rules"]
    assert [rule[key]["text"] for key in ("shortDescription", "fullDescription", "help")] == [
        "It is wrong.", "It is wrong. Mend it.", "It is wrong. Mend it."]
    first, second = run["results"]
    assert first["message"]["text"] == "{{0}} in [x\\](y)"
    assert first["locations"][0]["physicalLocation"]["region"] == {"startLine": 3, "startColumn": 1, "endLine": 4,
                                                                   "endColumn": 1}
    assert second["locations"][0]["physicalLocation"]["region"]["startLine"] == 1
    hashes = [result["partialFingerprints"]["primaryLocationLineHash"] for result in (first, second)]
    assert hashes[0] != hashes[1]
