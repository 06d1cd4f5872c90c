"""What is known of torchrun, NCCL and MLPerf, beyond the messages of their format files."""
