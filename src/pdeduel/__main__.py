from pdeduel.cli import main

main()
