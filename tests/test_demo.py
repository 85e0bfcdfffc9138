"""The part of the demo that needs no download."""

from pathlib import Path


def test_the_decoders_agree_on_the_generated_head(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples" / "demo")
    import demo

    demo.compare_decoders(tmp_path)
    # Each of the eight frames was made with six objects.
    assert "The results are the same: 48 detections" in capsys.readouterr().out
