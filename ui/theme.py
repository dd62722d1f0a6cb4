"""Colours, fonts and the style sheet."""

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

TEXT, MUTED, FAINT = "#1f2430", "#667085", "#98a2b3"
PANEL, CHROME, CANVAS, LINE = "#ffffff", "#f3f4f6", "#fafbfc", "#d9dde4"
ACCENT, SELECTED = "#2457d6", "#e3ebff"
GOOD, WARNING, BAD = "#12804a", "#a86400", "#c9302c"
GOOD_TINT, WARNING_TINT, BAD_TINT = "#e6f6ec", "#fff6df", "#fdecea"
EDGE, BOX_BORDER = "#8a94a6", "#b4bcc9"

STATUS = {"ok": ("✓", GOOD), "inherited": ("↳", WARNING), "fault": ("✕", BAD), "unchecked": ("?", MUTED)}
VERDICT = {"match": ("✓", GOOD), "mismatch": ("✕", BAD), "incomplete": ("?", WARNING)}

_STYLE_SHEET = f"""
QMainWindow::separator, QSplitter::handle {{ background: {LINE}; width: 1px; height: 1px; }}
QMenuBar, QStatusBar {{ background: {CHROME}; }}
QStatusBar {{ border-top: 1px solid {LINE}; color: {MUTED}; }}
QStatusBar QPushButton {{ padding: 1px 10px; }}
QTabWidget QPlainTextEdit {{ border: none; }}
QStatusBar::item {{ border: none; }}
QToolBar {{ background: {CHROME}; border: none; border-bottom: 1px solid {LINE}; padding: 4px 8px 7px; spacing: 7px; }}
QToolBar > QToolButton, QPushButton {{
    background: {PANEL}; border: 1px solid {LINE}; border-radius: 5px; padding: 4px 12px; }}
QToolBar > QToolButton:hover, QPushButton:hover {{ border-color: {ACCENT}; }}
QToolBar > QToolButton:disabled, QPushButton:disabled {{ color: {FAINT}; }}
QToolButton::menu-indicator {{ image: none; }}
*[primary="true"]:enabled, QToolBar > *[primary="true"]:enabled {{
    background: {ACCENT}; border-color: {ACCENT}; color: white; }}
QToolBar QLineEdit {{ border: 1px solid {LINE}; border-radius: 5px; padding: 4px 8px; }}
QToolButton[flat="true"] {{ border: none; padding: 2px 4px; color: {MUTED}; }}
QToolButton[flat="true"]:hover, QToolButton[flat="true"]:checked {{ color: {ACCENT}; }}
QToolButton[flat="true"]:disabled {{ color: {FAINT}; }}
QTabWidget::pane, QScrollArea, QTextBrowser, QTableView, QTreeView, QListView {{ border: none; }}
QTabBar::tab {{ background: transparent; color: {MUTED}; padding: 7px 12px; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {ACCENT}; border-bottom-color: {ACCENT}; }}
QHeaderView::section {{ background: {CHROME}; color: {MUTED}; font-weight: bold; border: none; padding: 3px 6px; }}
QAbstractItemView {{ outline: none; selection-background-color: {SELECTED}; selection-color: {TEXT}; }}
QTreeView::item {{ padding: 2px 0; }}
QTableView::item {{ padding: 0 4px; }}
QTableView::item:selected, QListView::item:selected {{ background: {SELECTED}; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {LINE}; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 6px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QProgressBar {{ border: none; background: {LINE}; max-height: 4px; }}
QProgressBar::chunk {{ background: {ACCENT}; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
#notice {{ background: {WARNING_TINT}; }}
#banner {{ background: {CHROME}; }}
#banner[preview="true"] {{ background: {SELECTED}; }}
"""


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette, role = QPalette(QColor(CHROME), QColor(PANEL)), QPalette.ColorRole
    colours = {role.Base: PANEL, role.Highlight: SELECTED, role.Link: ACCENT, role.PlaceholderText: MUTED}
    colours |= dict.fromkeys((role.Text, role.WindowText, role.ButtonText, role.HighlightedText), TEXT)
    for each, colour in colours.items():
        palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(FAINT))
    application.setPalette(palette)
    application.setStyleSheet(_STYLE_SHEET)


def font(pixels: int, bold: bool = False) -> QFont:
    result = QFont(QApplication.font())
    result.setPixelSize(pixels)
    result.setBold(bold)
    return result
