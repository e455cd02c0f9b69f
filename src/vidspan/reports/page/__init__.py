"""The report: one HTML file that needs no network."""

from vidspan.reports.page.render import Page, write_page

__all__ = ["Page", "write_page"]
