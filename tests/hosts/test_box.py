import socket
from pathlib import Path

from tests.rigs.box import sealed_box


def test_boxes_are_sealed_from_the_machine_and_each_other_and_leave_nothing():
    with sealed_box("one") as one, sealed_box("two") as two:
        mark = Path("/etc", one.name)
        one.run("touch", mark)
        assert not mark.exists()
        assert one.name not in two.run("ls", "/etc")
        assert one.run("ip", "route") == ""
        with one.network(), socket.create_server(("127.0.0.1", 12000)):
            assert ":12000" in one.run("ss", "-ltn")
            assert ":12000" not in two.run("ss", "-ltn")
        daemon = one.spawn("sleeper", "sh", "-c", f"touch {one.folder}/started; exec sleep 1000")
        one.shell(f"until [ -e {one.folder}/started ]; do sleep 0.1; done")
        cgroups = [Path(line) for line in (one.folder / "cgroups").read_text().split()]
    assert daemon.wait(60) != 0
    assert not [path for path in (one.folder, *cgroups) if path.exists()]
