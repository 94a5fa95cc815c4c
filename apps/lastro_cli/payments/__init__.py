"""What the commands of Pix and of boleto share."""
