"""How Rust, Go, Java and .NET projects are tested. Their tools fetch and build as they go."""

import os
import re
import shlex

from .folder import Folder, strings

GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
SOLUTIONS = ("*.sln", "*.slnx")
DOTNET_PROJECTS = ("*.csproj", "*.fsproj", "*.vbproj")


def cargo_workspace(folder: Folder) -> Folder | None:
    if not folder.has("Cargo.toml") or "workspace" in folder.table("Cargo.toml"):
        return None
    home = next((above for above in folder.ancestors() if "workspace" in above.table("Cargo.toml")), None)
    if not home:
        return None
    excluded = strings(home.table("Cargo.toml", "workspace").get("exclude"))
    inside = any(f"{folder.below(home)}/".startswith(f"{os.path.normpath(each)}/") for each in excluded)
    return None if inside else home


def cargo_check(folder: Folder) -> str:
    texts = (place.text(name) for place in folder.walk() for name in place.files("*.rs"))
    if cargo_workspace(folder) or (folder.parent and not any(re.search(r"#\[[\w:]*test\b", text) for text in texts)):
        return ""
    return "cargo test --workspace --no-fail-fast"


def go_check(folder: Folder) -> str:
    own = folder.walk(lambda place: not place.has("go.mod"))
    return "go test ./..." if not folder.parent or any(place.files("*_test.go") for place in own) else ""


def maven_workspace(folder: Folder) -> Folder | None:
    parents = [above for above in folder.ancestors() if "<module>" in above.text("pom.xml")]
    return parents[-1] if parents and folder.has("pom.xml") else None


def maven_check(folder: Folder) -> str:
    if maven_workspace(folder) or not _has_java_tests(folder):
        return ""
    return f"{_maven(folder)} --fail-at-end test"


def maven_setup(folder: Folder, _with_pytest: bool) -> str:
    """It shows at once that the project cannot be loaded here, yet works on source that does not compile."""
    return f"{_maven(folder)} --quiet validate"


def _maven(folder: Folder) -> str:
    return f"{_wrapper(folder, 'mvnw') or 'mvn'} --batch-mode"


def gradle_workspace(folder: Folder) -> Folder | None:
    settings = GRADLE_FILES[2:]
    if not folder.has(*GRADLE_FILES) or folder.has(*settings):
        return None
    return next((above for above in folder.ancestors() if above.has(*settings)), None)


def gradle_check(folder: Folder) -> str:
    if gradle_workspace(folder) or not _has_java_tests(folder):
        return ""
    return f"{_wrapper(folder, 'gradlew') or 'gradle'} test --continue --no-daemon --console=plain"


def _has_java_tests(folder: Folder) -> bool:
    return not folder.parent or any(place.has("src") and place.has("src/test") for place in folder.walk())


def _wrapper(folder: Folder, name: str) -> str | None:
    if not folder.has(name):
        return None
    return f"./{name}" if os.access(folder.path / name, os.X_OK) else f"sh {name}"


def dotnet_workspace(folder: Folder) -> Folder | None:
    if not (projects := folder.files(*DOTNET_PROJECTS)):
        return None
    solutions = ((above, above.text(name)) for above in folder.ancestors() for name in above.files(*SOLUTIONS)[:1])
    return next((above for above, text in solutions if projects[0] in text), None)


def dotnet_setup(folder: Folder, _with_pytest: bool) -> str:
    return f"dotnet restore {_dotnet_target(folder)} --disable-build-servers"


def dotnet_check(folder: Folder) -> str:
    texts = (place.text(name) for place in folder.walk() for name in place.files(*DOTNET_PROJECTS))
    tested = folder.files(*SOLUTIONS) or any(
        re.search(r"Test\.Sdk|IsTestProject|MSTest|[xnt]unit", each, re.I) for each in texts
    )
    return f"dotnet test {_dotnet_target(folder)}" if tested and not dotnet_workspace(folder) else ""


def _dotnet_target(folder: Folder) -> str:
    """dotnet refuses to choose where a folder holds several."""
    return shlex.quote((folder.files(*SOLUTIONS) or folder.files(*DOTNET_PROJECTS))[0])


def uses_dotnet(folder: Folder) -> bool:
    """A C++ library often has a solution too, which dotnet cannot build."""
    solutions = [folder.text(name) for name in folder.files(*SOLUTIONS)[:1]]
    return any(re.search(r"\.(cs|fs|vb)proj", text) for text in solutions) or bool(folder.files(*DOTNET_PROJECTS))
