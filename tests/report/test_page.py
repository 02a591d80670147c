import html
import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from vessel_monai import report
from vessel_monai.errors import printable
from vessel_monai.report import page


def names_on(path):
    return [html.unescape(name) for name in re.findall(r'<span class="name">([^<]*)</span>', path.read_text("utf-8"))]


def test_failed_and_doubtful_cases_come_first(tmp_path, save):
    names = [save("fine", {}), save("unsure", {"doubts": ["no contrast"]}), "broken", "vanished"]
    path = report.write_report(tmp_path, names, {"broken": "the file is cut short"})
    assert names_on(path) == ["broken", "vanished", "unsure", "fine"]
    assert all(words in path.read_text("utf-8") for words in ("no contrast", "cut short", "For research only"))


def test_a_full_page_drops_slider_frames_before_pictures(tmp_path, save, cine, monkeypatch):
    card = report.draw_case(cine).card
    names = [save(name, {"doubts": doubts}, card) for name, doubts in (("a", []), ("b", []), ("c", ["unsure"]))]
    first = len(card.splitlines()[0])
    for room, expected in ((first, ["card-0"]), (2 * first + len(card), ["card-0", "card-1", "card-2", "frames-0"])):
        monkeypatch.setattr(page, "PICTURE_BYTES", room)
        path = report.write_report(tmp_path, names, {})
        assert re.findall(r'application/json" id="(.*?)"', path.read_text("utf-8")) == expected
        assert names_on(path) == ["c", "a", "b"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["<b>", "</script>", "&amp;", "'", '"', "{{ 1 }}", "é", "\n", "\udcff"]) | st.text(), min_size=1
    ).map("".join)
)
def test_any_name_stays_text(name):
    with tempfile.TemporaryDirectory() as folder:
        path = report.write_report(Path(folder), [name], {name: name})
        assert names_on(path) == [printable(name)]
        assert path.read_text("utf-8").count("</script>") == 1
