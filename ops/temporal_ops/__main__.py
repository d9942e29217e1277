from temporal_ops.cli.main import main

main()
