def command() -> None:
    """Show what a data set or a video holds, and what is wrong with it."""
