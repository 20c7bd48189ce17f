#ifdef _WIN32
__declspec(dllexport)
#endif
int planted;
