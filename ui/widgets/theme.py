"""The light and the dark theme: colours, fonts and the style sheet."""

from collections.abc import Callable
from string import Template

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

from ui.widgets.files import RESOURCES

CHOICES = {"system": Qt.ColorScheme.Unknown, "light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}


class _State(QObject):
    """Which theme is on, and the signal that it has changed."""

    changed = Signal()
    is_dark = False


_state = _State()
_colours: list[tuple[QColor, str, str]] = []
changed = _state.changed
"""For what keeps a copy of a colour, as a pen, a pixmap or a page of HTML does."""


def _colour(light: str, dark: str) -> QColor:
    """A constant that is changed in place with the theme, so that whatever holds it paints in the theme in force."""
    colour = QColor(light)
    _colours.append((colour, light, dark))
    return colour


TEXT, MUTED, FAINT = _colour("#1f2430", "#e4e7ec"), _colour("#5d677b", "#a0a9b9"), _colour("#98a2b3", "#687285")
PANEL, CHROME = _colour("#ffffff", "#1e222a"), _colour("#f3f4f6", "#282d37")
CANVAS, LINE = _colour("#fafbfc", "#16191f"), _colour("#d9dde4", "#3b4250")
GROUP_GROUND = _colour("#ebeef4", "#272d3a")
TICKED = _colour("#2457d6", "#3f74f0")
ACCENT, SELECTED = _colour("#2457d6", "#82aaff"), _colour("#e3ebff", "#263859")
# Teal, amber and crimson stay apart for an eye without red or green cones, as green, orange and red do not.
GOOD, WARNING, BAD = _colour("#00747c", "#63dcc8"), _colour("#996000", "#f2c14e"), _colour("#ad1238", "#ff7878")
GOOD_TINT, WARNING_TINT = _colour("#e0f4f3", "#153532"), _colour("#fff6df", "#3a3115")
BAD_TINT = _colour("#fdebee", "#3f2024")
EDGE, BOX_BORDER = _colour("#8a94a6", "#7d889c"), _colour("#b4bcc9", "#566073")
ERROR_FILLS = (
    _colour("#c5e9f4", "#0d4460"),
    _colour("#fdf5c4", "#47420c"),
    _colour("#ffc67d", "#804c00"),
    _colour("#f7b0b8", "#83333f"),
)
MUTED_ON_TINT = _colour("#3d4556", "#dcdfe6")
ERROR_MARKS = (_colour("#2f9fc4", "#2b9cc4"), _colour("#ecd75a", "#f0e275"), _colour("#dd7a14", "#d98500"), BAD)

STATUS = {"ok": ("✓", GOOD), "inherited": ("↳", WARNING), "fault": ("✕", BAD), "unchecked": ("?", MUTED)}
VERDICT = {"match": ("✓", GOOD), "mismatch": ("✕", BAD), "incomplete": ("?", WARNING)}


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    application.styleHints().colorSchemeChanged.connect(_update)
    choose(choice())


def choice() -> str:
    saved = str(QSettings().value("theme"))
    return saved if saved in CHOICES else "system"


def choose(name: str) -> None:
    QSettings().setValue("theme", name)
    QApplication.styleHints().setColorScheme(CHOICES[name])  # for the title bar and the system's dialogs
    _update(QApplication.styleHints().colorScheme())


def follow(restyle: Callable[[], object]) -> None:
    """Calls a widget's method now, and after each change of theme for as long as the widget lives."""
    changed.connect(restyle)
    restyle()


def _update(system: Qt.ColorScheme) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    is_dark = (system if choice() == "system" else CHOICES[choice()]) == Qt.ColorScheme.Dark
    if is_dark == _state.is_dark and application.styleSheet():
        return
    _state.is_dark = is_dark
    for colour, light, dark in _colours:
        colour.setRgba(QColor(dark if is_dark else light).rgba())
    application.setPalette(_palette())
    sheet = Template((RESOURCES / "window.qss").read_text("utf-8"))
    names = {name: each.name() for name, each in globals().items() if isinstance(each, QColor)}
    application.setStyleSheet(sheet.substitute(names, ICONS=(RESOURCES / "icons").as_posix()))
    changed.emit()
    for widget in application.allWidgets():
        widget.update()


def _palette() -> QPalette:
    palette, role = QPalette(CHROME, PANEL), QPalette.ColorRole
    colours = {role.Base: PANEL, role.AlternateBase: CHROME, role.Highlight: SELECTED, role.PlaceholderText: MUTED}
    colours |= dict.fromkeys((role.Link, role.Accent), ACCENT)
    colours |= dict.fromkeys((role.Text, role.WindowText, role.ButtonText, role.HighlightedText), TEXT)
    for each, colour in colours.items():
        palette.setColor(each, colour)
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, FAINT)
    return palette


def font(pixels: int, bold: bool = False) -> QFont:
    result = QFont(QApplication.font())
    result.setPixelSize(pixels)
    result.setBold(bold)
    return result
