"""The web page of `stockade serve`: compose a mail, see each verdict, teach the filters."""
