"""Icons by command id, drawn from SVG in the theme's colours and at the screens' own resolution."""

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QGuiApplication, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from ui.widgets import theme
from ui.widgets.files import RESOURCES

SIZE = QSize(16, 16)


def icon_for(command_id: str) -> QIcon:
    """Commands with no icon of their own share that of their id's first word, as the exports do."""
    files = (RESOURCES / "icons" / f"{name}.svg" for name in (command_id, command_id.split("_")[0]))
    icon, file = QIcon(), next((each for each in files if each.is_file()), None)
    if file is None:
        return icon
    drawing = file.read_text("utf-8")
    for mode, colour in ((QIcon.Mode.Normal, theme.TEXT), (QIcon.Mode.Disabled, theme.FAINT)):
        renderer = QSvgRenderer(QByteArray(drawing.replace("currentColor", colour.name()).encode()))
        for ratio in {screen.devicePixelRatio() for screen in QGuiApplication.screens()}:
            pixmap = QPixmap(SIZE * ratio)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                renderer.render(painter)
            icon.addPixmap(pixmap, mode)
    return icon
