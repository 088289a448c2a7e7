import re

import pytest

import alma_models as alma
from alma_models.report import checks
from tests.report.pages import Page


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Without the predictive checks unless they are asked for, since each must be compiled."""

    def report(fits, checked=False, **options):
        with monkeypatch.context() as patch:
            if not checked:
                patch.setattr(checks, "LARGEST", 0)
            alma.write_report(fits, tmp_path / "report.html", **options)
        page = Page(tmp_path / "report.html")
        assert "could not be made" not in page.html
        assert not re.search(r"\bnan\b", " ".join(page.text.values()), re.IGNORECASE)
        return page

    return report
