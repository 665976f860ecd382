"""DICOM files, from their headers to scans."""
