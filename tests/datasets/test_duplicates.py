from vidspan.datasets.duplicates import identical_files


def test_only_files_with_all_the_same_bytes_are_duplicates(tmp_path):
    start = bytes(100_000)
    contents = {"a": start + b"1", "b": start + b"2", "c": start + b"1", "d": start, "e": b"x"}
    contents |= {"f": b"y", "g": b"x", "h": start + b"1"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "frames").mkdir()
    found = identical_files(sorted(tmp_path.iterdir()))
    assert ["".join(path.name for path in paths) for paths in found] == ["ach", "eg"]
