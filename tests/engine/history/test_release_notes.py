import pytest

from torchbisect.engine.history.release_notes import entries_naming

PULL = "https://example.org/pytorch/pytorch/pull"
BREAKING = "Backwards Incompatible Changes"
FENCE = "```python\n# Bug Fixes\nold()  # see #7\n```"
AFTER = "# Improvements\n## Dynamo\n- Other (#70)"


@pytest.mark.parametrize(
    ("notes", "section", "text"),
    [
        (f"# {BREAKING}\n### Strict `f` (#6, #7)\nWhy.", BREAKING, "Strict `f` (#6, #7)"),
        (f"# {BREAKING}\n### Strict\n{FENCE}\nSee [#7]({PULL}/7).", BREAKING, "Strict"),
        (f"# {BREAKING}\n### Strict\nWhy:\n- a\n- b (#7)", BREAKING, "Strict"),
        (f"# {BREAKING}\n## Strict ([\\#7]({PULL}/7))\n- a", BREAKING, "Strict (#7)"),
        (f"# {BREAKING}\n## Area\n- One\n- Strict\n\n  See {PULL}/7", BREAKING, "Strict"),
        (f"# {BREAKING}\n## Area\n- Strict\n\n{FENCE}\n\nSee #7.", BREAKING, "Strict"),
        (
            "## **Highlights**\r\n## **Backwards Incompatible changes**\r\n### Strict (#7)\r\n",
            "Backwards Incompatible changes",
            "Strict (#7)",
        ),
        (f"# {BREAKING}\n# Bug fixes\n## Area\n- One (#6)\n- Two (#7)", "Bug fixes", "Two (#7)"),
        (f"# Deprecations\n{FENCE}\n- Old (#7)", "Deprecations", "Old (#7)"),
        ("# 2.7.1\n## Regression fixes\n- Two #7", "Regression fixes", "Two #7"),
        ("# 2.7.1\n## Tracked Regressions\n- A\n## MacOS\n- Two (#7)", "MacOS", "Two (#7)"),
    ],
)
def test_each_form_gives_its_section_and_its_entry(notes, section, text):
    (entry,) = entries_naming(f"{notes}\n{AFTER}", "pytorch/pytorch", 7)
    assert entry.section == section
    assert entry.text == text
    assert entry.is_incompatible == section.startswith("Backwards")


@pytest.mark.parametrize(
    "text",
    [
        FENCE,
        "- Strict\n\n  ~~~\n  # 1 (#7)\n  ~~~",
        "- The colour `#7`",
        "- See pytorch/vision#7 and [#7](https://example.org/pytorch/vision/pull/7)",
        f"- See #77, #7a and [#7]({PULL}/8)",
    ],
)
def test_code_and_other_repositories_name_nothing(text):
    assert entries_naming(f"# {BREAKING}\n{text}", "pytorch/pytorch", 7) == []


def test_the_incompatible_entry_comes_first():
    notes = f"# Highlights\n- New (#7)\n# {BREAKING}\n- Strict (#7)"
    sections = [entry.section for entry in entries_naming(notes, "pytorch/pytorch", 7)]
    assert sections == [BREAKING, "Highlights"]
