from logsearch.cli import main

main()
