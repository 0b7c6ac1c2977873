"""Installs the system programs that tests use, where that needs no password. It does nothing if they are there."""

import os
import shutil
import subprocess
import sys

PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
PACKAGES = {
    "bundle": "ruby-bundler",
    "chromium": "chromium",
    "cmake": "cmake",
    "composer": "composer",
    "git-crypt": "git-crypt",
    "git-lfs": "git-lfs",
    "ip": "iproute2",
    "javac": "default-jdk-headless",
    "mvn": "maven",
    "npm": "npm",
    "phpunit": "phpunit",
    "rspec": "ruby-rspec",
    "ssh-keygen": "openssh-client",
    "systemd-analyze": "systemd",
}
"""The Debian package of each program."""
MAVEN_PLUGINS = [f"libmaven-{name}-plugin-java" for name in ("compiler", "install", "resources")]
LIBRARIES = ("junit4", *MAVEN_PLUGINS, "libsurefire-java")


def install(packages: list[str]) -> bool:
    if os.geteuid() or not shutil.which("apt-get"):
        return False
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    commands = (["update", "-qq"], ["install", "-qq", "-y", "--no-install-recommends", *packages])
    return not any(
        subprocess.run(["apt-get", *each], env=env, stdout=subprocess.DEVNULL).returncode for each in commands
    )


if __name__ == "__main__":
    missing = [package for program, package in PACKAGES.items() if not shutil.which(program, path=PATH)]
    missing += [package for package in LIBRARIES if not os.path.exists(f"/usr/share/doc/{package}")]
    if missing and not install(missing):
        print(f"Cannot install {', '.join(missing)}. The tests that need them will be skipped.", file=sys.stderr)
        sys.exit(os.environ.get("CI") == "true")
