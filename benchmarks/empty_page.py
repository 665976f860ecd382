"""A Streamlit page with one control, as the measure of a click."""

import streamlit as st

st.html(f'<div class="notice"><b>{st.segmented_control("Eye", ("Right", "Left"))}</b></div>'.lower())
