"""The layouts of other projects' files, for the readers, engines and targets that share them."""
