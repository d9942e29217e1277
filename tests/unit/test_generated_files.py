from temporal_ops import assets
from temporal_ops.generate import generated_files, module_names


def test_no_generated_file_is_stale():
    files = {assets.bundle() / path: text for path, text in generated_files(module_names()).items()}
    assert files
    stale = [str(file) for file, text in files.items() if not file.exists() or file.read_text("utf-8") != text]
    assert not stale, "run ./task generate"
