from nextlesson.cli.app import main

main()
