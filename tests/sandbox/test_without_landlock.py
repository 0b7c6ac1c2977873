"""A machine whose kernel or container refuses Landlock, made by a seccomp filter on one thread and its children."""

import ctypes
import errno
import struct
from concurrent.futures import ThreadPoolExecutor

from callboard.sandbox import restrict
from support.project import task

SET_SECCOMP = 22


def refuse_landlock():
    load_the_call, unless_equal, give, error, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    steps = [(load_the_call, 0, 0, 0), (unless_equal, 0, 1, restrict.CREATE_RULESET)]
    steps += [(give, 0, 0, error | errno.ENOSYS), (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    assert libc.prctl(restrict.SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert libc.prctl(SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


def test_the_run_goes_on_and_both_it_and_doctor_say_why_there_is_no_sandbox(project):
    with ThreadPoolExecutor(1, initializer=refuse_landlock) as thread:
        run = thread.submit(project.run_plan, [task("a")]).result().exits(0)
        doctor = thread.submit(project.call, "doctor").result().exits(0)
        shown = thread.submit(project.call, "run", "--solo", "Write b.txt").result()
    assert "has no Landlock" in run.events("sandbox:missing")[0]["why"]
    assert "has no Landlock" in project.call("status", "--json").rows[0]["without_sandbox"]
    assert "has no Landlock" in " ".join(shown.out.split())
    assert "has no Landlock" in " ".join(doctor.out.split())
