"""What leaves a site: reports as PDF, DICOM and FHIR, exports for research, and the PACS."""
