from swarmseg.cli.main import main

main()
