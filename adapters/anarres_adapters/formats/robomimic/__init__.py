"""robomimic: demonstrations in one HDF5 file, and the robosuite simulator that they were recorded in."""
