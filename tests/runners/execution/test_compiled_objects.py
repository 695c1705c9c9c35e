from torchbisect.runners.execution.compiled_objects import copy_from_siblings


def test_a_folder_gets_only_the_whole_objects_of_its_siblings(tmp_path):
    used, new, outside = (tmp_path / name for name in ("objects/0", "objects/1", "outside"))
    for folder in (used / "ab", used / "linked", new, outside):
        folder.mkdir(parents=True)
    (new / "linked").symlink_to(outside)
    whole = [used / "ab/kernel.so", used / "ab/group.json", used / "linked/x.so", tmp_path / "y.so"]
    for path in (*whole, used / "ab/partial.so"):
        path.write_text(path.name)
    (used / "whole.list").write_text("\0".join(map(str, [*whole, used / "ab/gone.so"])))

    copy_from_siblings(new)

    assert sorted(each.name for each in new.rglob("*.*")) == ["kernel.so", "whole.list"]
    assert (new / "whole.list").read_text() == str(new / "ab/kernel.so")
    assert list(outside.iterdir()) == []
