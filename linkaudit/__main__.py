from linkaudit.cli.main import main

main()
