"""The report: one HTML file that needs no network."""

from vidspan.auditing.page.render import Page, is_page, write_page

__all__ = ["Page", "is_page", "write_page"]
