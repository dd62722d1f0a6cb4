"""OpenVINO's IR: NAME.xml beside NAME.bin."""
