"""The kernels that find leaves. Each module states one, and its loop is in cpp/kernels/."""
