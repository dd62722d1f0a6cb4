"""Reading protobuf files, which several backends have."""
