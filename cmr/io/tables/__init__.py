"""Text files and workbooks, as cells, named columns or rows of numbers."""
