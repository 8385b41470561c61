"""Arrays, frames, texts and mail, read and edited alike."""
