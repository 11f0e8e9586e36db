from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ConfigError(Exception):
    """One line per mistake, each with its file, its setting and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class SettingError(Exception):
    """A mistake in one setting, raised by code that does not know which file or table holds it."""

    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(f"{setting} {problem}")


class Problems:
    """Gathers mistakes, so that one run of `check` reports all of them."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._found: list[str] = []

    def add(self, problem: str) -> None:
        self._found.append(f"{self._file}: {problem}")

    @contextmanager
    def within(self, table: str) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            self.add(f"{table}.{error}")
        except ConfigError as error:
            self._found.extend(error.problems)

    def raise_any(self) -> None:
        if self._found:
            raise ConfigError(*dict.fromkeys(self._found))
