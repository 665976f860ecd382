"""The layouts in which labelled images come, each read into a `DataSet`."""
