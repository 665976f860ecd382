"""The gallbladder's outline and size on ultrasound."""
