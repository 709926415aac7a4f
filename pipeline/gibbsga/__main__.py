from gibbsga.cli.commands import main

main()
