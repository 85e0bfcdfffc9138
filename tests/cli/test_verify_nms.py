"""`verify` of a model whose own NMS, with a filter before it, has been moved into its task."""

from patches import save_finder, save_photo

ENDING = """
  first = Constant<value_int = 0>()
  third = Constant<value_int = 2>()
  fifth = Constant<value_int = 4>()
  front = Constant<value_ints = [0]>()
  second = Constant<value_ints = [1]>()
  four = Constant<value_ints = [4]>()
  fronts = Constant<value_ints = [0, 1]>()
  most = Constant<value_ints = [12]>()
  rows = Concat<axis = 2>(x0, y0, x1, y1, score, label)
  table = Gather(rows, first)
  all_scores = Gather<axis = 1>(table, fifth)
  passes = Greater(all_scores, half)
  where = NonZero(passes)
  chosen = Gather(where, first)
  few = Gather(table, chosen)
  few_boxes = Slice(few, front, four, second)
  few_scores = Gather<axis = 1>(few, fifth)
  nms_boxes = Unsqueeze(few_boxes, front)
  nms_scores = Unsqueeze(few_scores, fronts)
  picks = NonMaxSuppression(nms_boxes, nms_scores, most, half)
  keep = Gather<axis = 1>(picks, third)
  kept = Gather(few, keep)
"""


def test_the_reference_ends_before_the_filter(amble, tmp_path):
    model = save_finder(tmp_path / "m.onnx", "float[N,6] kept", ENDING)
    photo = save_photo(tmp_path / "a.png")
    amble("compile", model, "--calibrate", photo, "-o", tmp_path / "m.amble")
    (report,) = amble.json("verify", tmp_path / "m.amble", photo, "--against", model)
    assert report["checks"]["split"]["error"] < 1e-5
