@__oclc_ISA_version = linkonce_odr hidden local_unnamed_addr addrspace(4) constant i32 12500
