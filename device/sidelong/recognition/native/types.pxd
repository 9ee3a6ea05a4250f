# The types of the compiled modules. An axis marked ::1 must be contiguous.
ctypedef float Float32
ctypedef Py_ssize_t Index
ctypedef float[::1] Line
ctypedef float[:, ::1] Plane
ctypedef float[:, :, ::1] Planes
ctypedef double[:] Vector
ctypedef double[:, :] Matrix
ctypedef double[:, :, :] Grid
ctypedef int[:, :] IntPlane
ctypedef unsigned int[:, :, ::1] BitPlanes
ctypedef const unsigned char[:, ::1] Mask
