"""Results as text, JSON, JUnit XML, SARIF, HTML and plots."""
