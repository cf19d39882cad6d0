from neurogrow.cli import main

main()
