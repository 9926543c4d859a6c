from vyre.cli import main

main()
