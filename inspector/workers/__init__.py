"""Starting, watching and talking to the processes that run models. Nothing here knows a framework."""
