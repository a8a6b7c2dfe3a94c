"""What code written for Salt gets when it imports `salt`. No such package is ever put in `sys.modules`."""
