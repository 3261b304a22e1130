from minefire.cli.main import main

main()
